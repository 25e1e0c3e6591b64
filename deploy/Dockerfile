# Build from the top of the repository: docker build -f deploy/Dockerfile -t kouyin .
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[server]' && useradd --create-home --uid 1000 kouyin

USER 1000
ENV KOUYIN_CACHE=/home/kouyin/cache
# With the encoder in the image, a container needs no network to start.
RUN kouyin download

EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
# It refuses to start without KOUYIN_TOKEN or --no-token.
ENTRYPOINT ["kouyin", "serve", "--host", "0.0.0.0"]
