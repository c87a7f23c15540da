# docs/container.md says how to use it. BASE needs Python 3.11 or later, on glibc.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
ARG EXTRAS=heic,mqtt
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY systemd systemd
COPY daemon daemon
RUN python3 -m venv /opt/fisherd \
    && /opt/fisherd/bin/pip install --no-cache-dir --only-binary :all: ".[${EXTRAS}]"

FROM ${BASE}
# A new volume takes its owner and mode from this folder.
RUN groupadd --gid 9556 fisherd \
    && useradd --uid 9556 --gid 9556 --home-dir /var/lib/fisherd --no-create-home fisherd \
    && install --directory --owner fisherd --group fisherd --mode 770 /var/lib/fisherd \
    && install --directory /etc/fisherd
COPY --from=build /opt/fisherd /opt/fisherd
COPY --chown=9556:9556 config/container/fisherd.toml /etc/fisherd/

ENV PATH=/opt/fisherd/bin:$PATH XDG_DATA_HOME=/var/lib FISHERD_CONFIG=/etc/fisherd/fisherd.toml
USER 9556:9556
WORKDIR /var/lib/fisherd
VOLUME /var/lib/fisherd
HEALTHCHECK --interval=30s --timeout=15s --start-period=5m CMD ["fisherd", "health"]
ENTRYPOINT ["fisherd"]
CMD ["run", "--config", "/etc/fisherd/fisherd.toml"]
