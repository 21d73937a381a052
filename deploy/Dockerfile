# From the top of the checkout: docker build -f deploy/Dockerfile -t millrace .
# `./dev package image` builds the same, but puts the files of its own build in the place of the first stage.
# `--build-arg KIND=full-image` adds Java and Python.

FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
ARG KIND=image
RUN ./dev package $KIND-files

FROM scratch
COPY --from=build /source/build/image-files/ /
COPY --from=build --chown=10001:10001 /source/build/image-home/ /var/lib/
ENV PATH=/usr/local/bin
USER 10001:10001
WORKDIR /var/lib/millrace
EXPOSE 8081 6123 6124
ENTRYPOINT ["millrace"]
CMD ["--help"]
