"""The report that `fisherd study` writes."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np

from fisherd.config.settings import ModelOptions
from fisherd.domain import Floats
from fisherd.errors import FisherdError
from fisherd.recognition import pca, textbook
from fisherd.study import html
from fisherd.study.experiment import Study

SHOWN_AXES, SHOWN_TESTS, NEIGHBOURS = 10, 40, 3


def _steps(top: int, count: int) -> list[int]:
    return np.unique(np.geomspace(1, max(top, 1), count).round()).astype(int).tolist()  # type: ignore[no-any-return]


def _faces(study: Study, pixels: Floats, basis: textbook.Basis) -> Iterator[str]:
    options = replace(study.results["pca_lda"].options, standardise=None, least_eigenvalue=None)
    fisher = textbook.fit_projection(pixels, study.split.train.labels, options, basis)[0].axes
    yield html.section(
        "Eigenfaces", "The mean face, and the directions in which the training photos differ most."
    )
    eigenfaces = basis.components.axes.T[: SHOWN_AXES - 1]
    yield html.row(
        [
            html.chip(basis.mean, "mean"),
            *(html.chip(a, str(i), stretch=True) for i, a in enumerate(eigenfaces, 1)),
        ]
    )
    yield html.section(
        "Fisherfaces", "The directions that best tell these people apart, drawn as pixels."
    )
    yield html.row(
        html.chip(a, str(i), stretch=True) for i, a in enumerate(fisher.T[:SHOWN_AXES], 1)
    )


def _spectrum(variances: Floats) -> Iterator[str]:
    counts = np.arange(1, len(variances) + 1)
    spectrum = html.axes("Eigenvalue spectrum", "component", "variance")
    spectrum.semilogy(counts, variances)
    cumulative = html.axes("Cumulative variance", "components kept", "share")
    cumulative.plot(counts, variances.cumsum() / variances.sum())
    enough = pca.size_for_share(variances, 0.9)
    yield html.section("Variance", f"{enough} of {len(variances)} components hold 90% of it.")
    yield html.row([html.plot(spectrum), html.plot(cumulative)])


def rebuilt(pixels: Floats, basis: textbook.Basis, size: int) -> Floats:
    axes = basis.components.axes[:, :size]
    return basis.mean + (pixels - basis.mean) @ axes @ axes.T  # type: ignore[no-any-return]


def _rebuilding(pixels: Floats, unseen: Floats, basis: textbook.Basis) -> Iterator[str]:
    variances = basis.components.variances
    sizes = _steps(len(variances), 9)
    yield html.section(
        "Rebuilding a face",
        "From more and more eigenfaces: a training photo, then a test photo. "
        "On the training set the mean squared error equals the sum of the dropped eigenvalues, "
        "as Karhunen and Loeve predict.",
    )
    for face in (pixels[0], unseen[0]):
        yield html.row(
            [
                *(html.chip(rebuilt(face, basis, n), str(n)) for n in sizes),
                html.chip(face, "original"),
            ]
        )
    measured, tested = (
        [((rebuilt(p, basis, n) - p) ** 2).sum(axis=1).mean() for n in sizes]
        for p in (pixels, unseen)
    )
    predicted = [variances[size:].sum() for size in sizes]
    errors = html.axes("Reconstruction error", "eigenfaces", "mean squared error")
    errors.semilogx(sizes, predicted, label="predicted: the dropped eigenvalues")
    errors.semilogx(sizes, measured, "o", label="measured: training photos")
    errors.semilogx(sizes, tested, "s--", label="measured: test photos")
    rows = [
        [n, f"{m:,.0f}", f"{p:,.0f}"] for n, m, p in zip(sizes, measured, predicted, strict=True)
    ]
    yield html.row([html.plot(errors), html.table(["eigenfaces", "measured", "predicted"], rows)])


def _accuracy(study: Study) -> Iterator[str]:
    split = study.split
    by_size = html.axes("Accuracy against dimension", "dimensions", "share correct")
    by_k = html.axes("Accuracy against k", "neighbours", "share correct")
    for method, label, key in (("pca", "PCA", "pca_size"), ("pca_lda", "PCA-LDA", "lda_size")):
        result = study.results[method]
        options: ModelOptions = result.options
        top = split.rank
        if method == "pca":
            options = replace(options, least_eigenvalue=None)
        sizes = _steps(top if method == "pca" else min(top, len(study.names) - 1), 14)
        correct = [split.correct(replace(options, **{key: size})) for size in sizes]  # type: ignore[arg-type]
        by_size.semilogx(sizes, np.divide(correct, result.total), ".-", label=label)
        scores, ks = split.scores(result.options), range(1, min(12, len(split.train.labels) + 1))
        correct = [(split.predict(scores, k) == split.test.labels).sum() for k in ks]
        by_k.plot(ks, np.divide(correct, result.total), ".-", label=label)
    yield html.section("Accuracy", "These curves are on the test photos. They chose no setting.")
    yield html.row([html.plot(by_size), html.plot(by_k)])


def _people(study: Study) -> Iterator[str]:
    split, options, names = study.split, study.results["pca_lda"].options, study.names
    scores = split.scores(options)
    guesses, truth = split.predict(scores, options.k), split.test.labels
    matrix = np.zeros((len(names),) * 2, int)
    np.add.at(matrix, (truth[truth >= 0], guesses[truth >= 0]), 1)
    confusion = html.axes(
        "Confusion matrix", "taken for (number in the table)", "really", height=4.4
    )
    edges = (0.5, len(names) + 0.5, len(names) + 0.5, 0.5)
    confusion.figure.colorbar(
        confusion.imshow(matrix, cmap="Blues", extent=edges), shrink=0.7, label="photos"
    )
    mistaken = np.argwhere(matrix - np.diag(matrix.diagonal())) + 1
    confusion.scatter(
        mistaken[:, 1],
        mistaken[:, 0],
        s=70,
        facecolors="none",
        edgecolors="#b3261e",
        label="mistake",
    )
    rows = [
        [
            i + 1,
            name,
            *(
                f"{matrix[i, i] / n:.0%} ({matrix[i, i]} of {n})" if n else "-"
                for n in (matrix[i].sum(), matrix[:, i].sum())
            ),
        ]
        for i, name in enumerate(names)
    ]
    yield html.section(
        "Each person",
        "With PCA-LDA. Recall: of their photos, the share named as them. Precision: of the "
        "photos given their name, the share that were theirs.",
    )
    yield html.row(
        [
            html.table(["", "person", "recall", "precision"], rows),
            f"<div>{html.plot(confusion)}</div>",
        ]
    )
    wrong = guesses != truth
    shown = np.lexsort((scores.max(axis=1), ~wrong))[: max(SHOWN_TESTS, min(int(wrong.sum()), 200))]
    yield html.section(
        "Nearest photos",
        f"{len(shown)} test photos, each beside its nearest training photos: mistakes first, "
        "then the closest calls.",
    )
    groups = []
    for i in shown:
        caption = split.test.photos[i].path + (
            f", taken for {names[guesses[i]]}" if wrong[i] else ""
        )
        nearest = np.argsort(-scores[i])[:NEIGHBOURS]
        chips = [
            html.chip(split.train.chips[j], f"{split.train.photos[j].path} ({scores[i, j]:.2f})")
            for j in nearest
        ]
        groups.append(
            html.row(
                [
                    html.chip(split.test.chips[i], f"test: {caption}", wrong=bool(wrong[i])),
                    *chips,
                    "<figure></figure>",
                ]
            )
        )
    yield html.row(groups)


def _solvers(centred: Floats, reference: pca.Components) -> Iterator[str]:
    rows, count = [], min(SHOWN_AXES, len(reference.variances))
    for solver in get_args(pca.Solver):
        began = time.perf_counter()
        variances, axes = pca.principal_components(centred, solver)
        seconds, shared = time.perf_counter() - began, min(len(variances), len(reference.variances))
        difference = np.abs(variances[:shared] / reference.variances[:shared] - 1).max()
        cosine = np.abs((axes[:, :count] * reference.axes[:, :count]).sum(axis=0)).min()
        agrees = "yes" if difference < 1e-4 and cosine > 1 - 1e-6 else "NO"
        rows.append(
            [solver, f"{seconds * 1000:.0f} ms", f"{difference:.1e}", f"{cosine:.9f}", agrees]
        )
    photos, features = centred.shape
    yield html.section(
        "Three ways to one PCA",
        f"The {features} x {features} covariance matrix, the {photos} x {photos} Gram matrix, "
        "and the SVD of the photos, each against the solution used above.",
    )
    yield html.table(
        [
            "solver",
            "time",
            "largest relative difference in an eigenvalue",
            f"least cosine between the first {count} axes",
            "agrees",
        ],
        rows,
    )


def page(study: Study) -> str:
    train, test = study.split.train, study.split.test
    pixels, unseen = (
        sample.chips.reshape(len(sample.chips), -1).astype(float) for sample in (train, test)
    )
    basis = textbook.Basis.of(pixels, None)
    if not len(basis.components.variances):
        raise FisherdError("the training photos are all the same picture")
    return html.document(
        "Eigenfaces and Fisherfaces",
        [
            html.paragraph(
                f"{len(study.names)} people, {len(pixels)} training photos and {len(unseen)} "
                "test photos. Where you left them open, the PCA size, shrinkage and distance "
                "were chosen by cross-validation on the training photos. "
                "The tutorial row has 10 LDA dimensions and k = 5; the default row is the "
                "daemon's own chain, with no rejection."
            ),
            html.table(["method", "correct", "settings"], study.rows()),
            *map(html.paragraph, study.notes),
            *_faces(study, pixels, basis),
            *_spectrum(basis.components.variances),
            *_rebuilding(pixels, unseen, basis),
            *_accuracy(study),
            *_solvers(pixels - basis.mean, basis.components),
            *_people(study),
        ],
    )
