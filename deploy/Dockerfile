# From the top of the checkout: docker build -f deploy/Dockerfile -t millrace .

FROM debian:12-slim AS build
WORKDIR /source
COPY . .
RUN ./dev build && strip build/millrace && deploy/runtime-packages build/millrace >build/runtime-packages.txt

FROM debian:12-slim
COPY --from=build /source/build/runtime-packages.txt /tmp/
RUN apt-get update \
 && xargs apt-get install -y --no-install-recommends ca-certificates tzdata </tmp/runtime-packages.txt \
 && rm -rf /var/lib/apt/lists/* /tmp/runtime-packages.txt \
 && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/millrace millrace
COPY --from=build /source/build/millrace /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/millrace
EXPOSE 8081 6123 6124
ENTRYPOINT ["millrace"]
CMD ["--help"]
