# UNTESTED: no image has been built from this file yet.
# From the root of a checkout: docker build -f deploy/Dockerfile -t temporal-jobset:0.1.0 .

# Not Alpine: Temporal's native core needs glibc.
FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
# The native core checks Temporal's certificate against the system's roots, which the slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/deploy deploy
RUN ln -s /app/dist/cli/main.js /usr/local/bin/jobset
ENV NODE_ENV=production
USER 1000:1000
ENTRYPOINT ["jobset"]
CMD ["worker"]
