#!/bin/sh
# Makes a key and a certificate at the first start, prints the certificate, and serves site/.
set -eu

keys=/var/lib/tls

if [ ! -s $keys/certificate.pem ]; then
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
        -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
        -keyout $keys/key.pem -out $keys/certificate.pem
    sync $keys/key.pem $keys/certificate.pem
fi
openssl x509 -in $keys/certificate.pem
cd site
exec openssl s_server -accept 8443 -WWW -key $keys/key.pem -cert $keys/certificate.pem
