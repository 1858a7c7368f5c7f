ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /src
RUN python3 -m venv /opt/headroom
COPY requirements.txt ./
RUN /opt/headroom/bin/pip install --no-cache-dir --no-deps -r requirements.txt
COPY . ./
RUN /opt/headroom/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE}
COPY --from=build /opt/headroom /opt/headroom
RUN useradd --uid 10001 --home-dir /tmp --no-create-home headroom
ENV PATH=/opt/headroom/bin:$PATH PYTHONUNBUFFERED=1 HEADROOM_DATA_DIR=/tmp/headroom
USER 10001
EXPOSE 8000 8443
ENTRYPOINT ["headroom"]
CMD ["--help"]
