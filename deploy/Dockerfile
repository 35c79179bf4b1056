# From the top of the checkout: docker build -f deploy/Dockerfile -t tabyard .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv
RUN python3 -m venv /opt/tabyard
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN /opt/tabyard/bin/pip install --no-cache-dir --constraint constraints.txt ".[agent]"

FROM ${BASE}
COPY deploy/packages.txt /tmp/packages.txt
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages.txt apt-get install -y --no-install-recommends \
    && rm -rf /var/lib/apt/lists/* /tmp/packages.txt \
    && groupadd --gid 10001 tabyard \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home tabyard \
    && install -d -o tabyard -g tabyard -m 700 /data
COPY --from=build /opt/tabyard /opt/tabyard
ENV PATH=/opt/tabyard/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LANG=C.UTF-8 \
    TABYARD_HOST=0.0.0.0 \
    TABYARD_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 7420
# tini reaps orphans, and signals only the server, whose browsers must live until it has hibernated them.
ENTRYPOINT ["tini", "--", "tabyard"]
CMD ["serve"]
