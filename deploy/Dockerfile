FROM python:3.13-slim
COPY . /source
RUN pip install --no-cache-dir -c /source/deploy/requirements.txt /source \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/driftseal driftseal
USER 10001
ENV DRIFTSEAL_HOME=/var/lib/driftseal NUMBA_CACHE_DIR=/tmp/numba
ENTRYPOINT ["driftseal"]
CMD ["up"]
