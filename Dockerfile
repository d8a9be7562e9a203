# reid serve on the CPU. This file has not been built or run; see docs/server.md.
FROM python:3.14-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/reid && /opt/reid/bin/pip install --no-cache-dir "/source[serve,postgres]"

FROM python:3.14-slim-trixie
# OpenCV's wheel links against these two.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgl1 libglib2.0-0t64 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home reid \
    && install -d -o reid /data
COPY --from=build /opt/reid /opt/reid
ENV PATH=/opt/reid/bin:$PATH
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
# This address is not loopback, so the server starts only with REID_API_KEY set.
ENTRYPOINT ["reid", "serve", "--host", "0.0.0.0"]
