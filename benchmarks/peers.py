"""Other people's chains. This runs in an environment of its own, and imports nothing of fisherd's.

It reads a job as JSON from standard input, and prints the answer as JSON.
"""

import json
import random
import sys
import tempfile
import time
from functools import cache
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import onnxruntime

JOB = json.load(sys.stdin)
MODELS = Path(JOB["models"])
INTEL_POINTS = 128 * np.array(
    [[0.3156, 0.4616], [0.6826, 0.4616], [0.5003, 0.6405], [0.3495, 0.8247], [0.6534, 0.8247]]
)
cv2.setNumThreads(1)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)


def session(path, save_to=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if save_to:
        options.optimized_model_filepath = save_to
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(str(path), options)


def yunet(threshold):
    detector = cv2.FaceDetectorYN.create(
        str(MODELS / "face_detection_yunet_2023mar.onnx"), "", (320, 320), threshold
    )

    def detect(bgr):
        detector.setInputSize(bgr.shape[1::-1])
        faces = detector.detect(bgr)[1]
        return [] if faces is None else faces

    return detect


def yunet_and_sface(threshold=0.9):
    """Peer A, as in OpenCV's tutorial. Quantised weights are first folded back to floats."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as folded:
        session(JOB["sface"], folded.name)
        sface = cv2.FaceRecognizerSF.create(folded.name, "")
    detect = yunet(threshold)

    def chain(bgr):
        found = [(face[:4], sface.feature(sface.alignCrop(bgr, face))[0]) for face in detect(bgr)]
        return [(box, values / np.linalg.norm(values)) for box, values in found]

    return chain


def tuned():
    """Peer B: the small YuNet at half size, and Intel's network, in ONNX Runtime."""
    detector = session(MODELS / "yunet_s_dynamic.onnx")
    intel = session(MODELS / "face-reidentification-retail-0095.onnx")

    def chain(bgr):
        half = cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        half = cv2.copyMakeBorder(
            half, 0, -len(half) % 32, 0, -half.shape[1] % 32, cv2.BORDER_CONSTANT
        )
        out, boxes, scores, marks = (
            detector.run(None, {"input": cv2.dnn.blobFromImage(half)}),
            [],
            [],
            [],
        )
        for level, stride in enumerate((8, 16, 32)):
            squared = (out[level] * out[level + 3])[0, :, 0]
            for i in np.flatnonzero(squared > 0.7**2):
                cell, box = np.array(divmod(i, half.shape[1] // stride)[::-1]), out[level + 6][0, i]
                sides = np.exp(box[2:]) * stride
                boxes.append([*((cell + box[:2]) * stride - sides / 2), *sides])
                scores.append(float(squared[i]))
                marks.append((out[level + 9][0, i].reshape(5, 2) + cell) * stride * 2)
        found = []
        for i in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3):
            matrix = cv2.estimateAffinePartial2D(marks[i], INTEL_POINTS, method=cv2.LMEDS)[0]
            crop = cv2.dnn.blobFromImage(cv2.warpAffine(bgr, matrix, (128, 128)))
            found.append((boxes[i], intel.run(None, {"bgr": crop})[0].ravel()))
        return found

    return chain


def haar():
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")

    def chain(bgr):
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        boxes = cascade.detectMultiScale(grey, 1.1, 5, minSize=(40, 40))
        return [
            ((x, y, w, h), cv2.resize(grey[y : y + h, x : x + w], (100, 100)))
            for x, y, w, h in boxes
        ]

    return chain


def dlib_chain():
    from importlib.metadata import distribution

    import dlib

    models = distribution("face_recognition_models").locate_file("face_recognition_models/models")
    detect = dlib.get_frontal_face_detector()
    landmarks = dlib.shape_predictor(f"{models}/shape_predictor_5_face_landmarks.dat")
    network = dlib.face_recognition_model_v1(f"{models}/dlib_face_recognition_resnet_model_v1.dat")

    def chain(bgr):
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        return [
            (
                (b.left(), b.top(), b.width(), b.height()),
                np.array(network.compute_face_descriptor(rgb, landmarks(rgb, b))),
            )
            for b in detect(rgb)
        ]

    return chain


def nearest_three(samples, labels):
    """Scores each person by the mean distance of their three nearest photos, as fisherd does."""
    samples, names = np.array(samples), sorted(set(labels))
    rows = [np.flatnonzero(np.array(labels) == name) for name in names]

    def predict(sample):
        distances = np.linalg.norm(samples - sample, axis=1)
        means = [np.sort(distances[own])[:3].mean() for own in rows]
        return names[np.argmin(means)], -float(min(means))

    return predict


def fisherfaces(samples, labels):
    model, names = cv2.face.FisherFaceRecognizer_create(), sorted(set(labels))
    if not 1 < len(names) <= len(samples) / 2:  # its LDA needs two people, and a spread
        return lambda sample: (None, -np.inf)
    model.train(samples, np.array([names.index(label) for label in labels]))

    def predict(sample):
        label, distance = model.predict(sample)
        return names[label], -distance

    return predict


def faces_by_file(chain):
    @cache
    def faces(path):
        """The most central first, since that is a photo's subject."""
        bgr = cv2.imread(path)
        # Their detectors miss faces that are tiny, huge, or fill the picture.
        scale = np.clip(max(bgr.shape), 128, 400) / max(bgr.shape)
        bgr = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        bgr = cv2.copyMakeBorder(bgr, *[24] * 4, cv2.BORDER_CONSTANT)
        middle = np.array(bgr.shape[1::-1]) / 2
        found = sorted(
            chain(bgr),
            key=lambda f: np.hypot(*(np.add(f[0][:2], np.divide(f[0][2:], 2)) - middle)) / f[0][3],
        )
        return [sample for _, sample in found]

    return faces


def accuracy():
    """For each peer, set, household and probe: the closest person to each face, and the score."""
    peers = {
        "YuNet + SFace": (faces_by_file(yunet_and_sface(0.6)), nearest_three),
        "dlib": (faces_by_file(dlib_chain()), nearest_three),
        "Haar + Fisherfaces": (faces_by_file(haar()), fisherfaces),
    }

    def answers(faces, fit, enrolled, probes):
        used = [(faces(path)[0], person) for person, path in enrolled if faces(path)]
        predict = used and fit(*map(list, zip(*used, strict=True)))
        return [list(map(predict, faces(path))) if used else [] for _, path in probes]

    return {
        name: [[answers(*peer, *household) for household in each] for each in JOB["sets"]]
        for name, peer in peers.items()
    }


def detections():
    detect = yunet(0.5)
    return [
        [face[[0, 1, 2, 3, 14]].tolist() for face in detect(cv2.imread(path))]
        for path in JOB["files"]
    ]


def same_people():
    """Pairs of files that SFace, on the whole colour picture, is sure show one person."""
    faces = faces_by_file(yunet_and_sface(0.6))
    files = [path for path in JOB["files"] if faces(path)]
    features = np.array([faces(path)[0] for path in files])
    return [(files[i], files[j]) for i, j in np.argwhere(np.triu(features @ features.T > 0.6, 1))]


def milliseconds(work, items, budget=1.5):
    """Processor time for each item, over as many as fit in the budget."""
    began, count = time.process_time(), 0
    for count, item in enumerate(items, 1):  # noqa: B007
        work(item)
        if time.process_time() - began > budget:
            break
    return 1000 * (time.process_time() - began) / count


def frames(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        yield from container.decode(video=0)


def video_milliseconds(chains, files, samples=40):
    """For each frame, when every one is analysed and when one in three is.

    A chain is timed on frames from all through the files, and decoding on all of them.
    """
    files = list(dict.fromkeys(files))
    count = sum(1 for path in files for _ in frames(path))
    floor = milliseconds(id, (frame for path in files for frame in frames(path)), 60)
    every = (frame for path in files for frame in frames(path))
    chosen = list(islice(every, 0, None, max(1, count // samples)))
    random.Random(0).shuffle(chosen)  # a slow chain does not get through them all
    answers = {"floor": floor}
    for name, chain in chains.items():
        chain(chosen[0].to_ndarray(format="bgr24"))
        each = milliseconds(lambda f, chain=chain: chain(f.to_ndarray(format="bgr24")), chosen, 3)
        answers |= {name: floor + each, f"{name} at 10": floor + each / 3}
    return answers


def photo_milliseconds(chains, files):
    answers = {"floor": milliseconds(lambda path: cv2.imread(path, cv2.IMREAD_GRAYSCALE), files)}
    for name, chain in chains.items():
        chain(cv2.imread(files[0])[:2000, :2000])
        answers[name] = milliseconds(lambda path, chain=chain: chain(cv2.imread(path)), files)
    return answers


def speed():
    cascade, rng = haar(), np.random.default_rng(0)
    predict = fisherfaces(list(rng.integers(0, 255, (25, 100, 100), np.uint8)), [*"abcde"] * 5)
    makers = {
        "A": yunet_and_sface,
        "B": tuned,
        "Haar + Fisherfaces": lambda: lambda bgr: [predict(face) for _, face in cascade(bgr)],
        "dlib": dlib_chain,
    }
    chains = {name: makers[name]() for name in JOB["peers"]}
    return (video_milliseconds if JOB["video"] else photo_milliseconds)(chains, JOB["files"])


json.dump(
    {f.__name__: f for f in (accuracy, detections, same_people, speed)}[JOB["task"]](), sys.stdout
)
