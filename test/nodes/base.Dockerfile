# Stands in for node:22-slim, so that the tests need no registry. Its context is the folder of this machine's npm.
FROM localhost/node:latest
COPY . /usr/local/lib/npm
RUN ln -s ../lib/npm/bin/npm-cli.js /usr/local/bin/npm
