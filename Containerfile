# Debian 12 with Amphibox built, for other systems. It needs no privilege and no /dev/kvm.
#   podman build --platform linux/amd64 --tag amphibox --file Containerfile .
#   podman run --rm --init -it amphibox make demo
FROM debian:12

WORKDIR /amphibox-source
COPY scripts/install-packages scripts/
COPY make/packages.mk make/
RUN scripts/install-packages make && make --file make/packages.mk test-packages

COPY . .
RUN make clean && make
ENV PATH=/amphibox-source/build/bin:$PATH
CMD ["make", "demo"]
