FROM python:3.13-slim AS build
RUN python -m venv /opt/driftseal
COPY . /source
RUN /opt/driftseal/bin/pip install --no-cache-dir -c /source/deploy/requirements.txt /source

FROM python:3.13-slim
# LightGBM needs it.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/driftseal /opt/driftseal
# A new volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --home-dir /var/lib/driftseal driftseal \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/driftseal /srv/evidence /srv/trust
USER 10001
ENV PATH=/opt/driftseal/bin:$PATH DRIFTSEAL_HOME=/var/lib/driftseal NUMBA_CACHE_DIR=/tmp/numba
EXPOSE 8470 8471 9464
ENTRYPOINT ["driftseal"]
CMD ["up"]
