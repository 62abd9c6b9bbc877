# From the root of a checkout: docker build -f deploy/Dockerfile -t temporal-jobset:0.1.0 .

# Any image with a shell, Node.js, npm and glibc. Not Alpine: Temporal's native core needs glibc.
ARG BASE=docker.io/library/node:22-slim

FROM $BASE AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund
# The native core comes built for every platform, at some 30 MB each.
RUN find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 \
  ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

FROM $BASE
# The native core checks Temporal's certificate against the system's roots. The slim image has none but Node's own.
RUN roots=/etc/ssl/certs/ca-certificates.crt && mkdir -p /etc/ssl/certs \
  && { test -s $roots || node -p 'tls.rootCertificates.join("\n")' > $roots; } \
  && ln -s /app/dist/cli/main.js /usr/local/bin/jobset
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/deploy deploy
COPY --from=build /app/examples/codec.js examples/
ENV NODE_ENV=production
USER 1000:1000
ENTRYPOINT ["jobset"]
CMD ["worker"]
