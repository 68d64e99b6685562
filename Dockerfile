# docker build -t askwell --build-arg EXTRAS="--extra postgres" .
# docker run --env-file .env -v askwell:/var/lib/askwell --stop-timeout 75 askwell
FROM python:3.11-slim AS build
ARG EXTRAS="--extra postgres --extra trino --extra snowflake --extra mysql --extra bigquery"
ENV UV_PROJECT_ENVIRONMENT=/opt/askwell
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY bot bot
COPY agents agents
COPY kg kg
COPY data data
RUN uv sync --locked --no-dev --no-editable --no-cache $EXTRAS

FROM python:3.11-slim
RUN useradd --system --create-home --home-dir /var/lib/askwell askwell
COPY --from=build /opt/askwell /opt/askwell
ENV PATH=/opt/askwell/bin:$PATH ASKWELL_HOME=/var/lib/askwell MALLOC_ARENA_MAX=2
USER askwell
WORKDIR /var/lib/askwell
VOLUME /var/lib/askwell
ENTRYPOINT ["askwell"]
CMD ["slack"]
