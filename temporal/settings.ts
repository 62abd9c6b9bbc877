/** Temporal's standard settings, as the client and the worker both connect with them. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { TLSConfig } from '@temporalio/client';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { type ClientConfigProfile, loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';

/** A setting that cannot be right, whatever the servers say. */
export class SettingsError extends Error {
  override name = 'SettingsError';
}

/** What is given here wins over `TEMPORAL_*` variables, which win over the profile in Temporal's config file. */
export interface TemporalSource {
  /** `host:port` of Temporal's frontend. */
  address?: string;
  /** The namespace in Temporal, not the one in Kubernetes. */
  temporalNamespace?: string;
  /** A profile of Temporal's config file. */
  profile?: string;
  /** A payload codec, or the path of a module whose default export is one. Defaults to `JOBSET_CODEC`. */
  codec?: PayloadCodec | string;
}

export interface TemporalSettings {
  /** Fit for both `Connection.connect` and `NativeConnection.connect`. */
  connection: { address: string; tls?: TLSConfig | boolean; apiKey?: string; metadata?: Record<string, string> };
  namespace: string;
  dataConverter: DataConverter;
}

export async function loadTemporalSettings(source: TemporalSource = {}): Promise<TemporalSettings> {
  const { connectionOptions, namespace } = readProfile(source.profile);
  const address = source.address || connectionOptions.address || 'localhost:7233';
  if (!/^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i.test(address)) {
    throw new SettingsError(
      `the Temporal address "${address.replace(/.*@/s, '[hidden]@')}" is not of the form host:port`,
    );
  }
  const { tls, apiKey, metadata } = connectionOptions as TemporalSettings['connection'];
  const given = source.codec ?? process.env.JOBSET_CODEC;
  const codec = given && (typeof given === 'string' ? await loadCodec(given) : given);
  return {
    connection: { address, tls, apiKey, metadata },
    namespace: source.temporalNamespace || namespace || 'default',
    dataConverter: codec ? { payloadCodecs: [codec] } : {},
  };
}

function readProfile(name?: string): ReturnType<typeof toClientOptions> {
  try {
    // A Secret that was made from a file ends with that file's line end.
    const env = Object.fromEntries(Object.entries(process.env).map(([key, value = '']) => [key, value.trim()]));
    checkVariables(env);
    const profile = withSoundHeaders(loadProfile(name, env));
    // The library would drop the half that is given, and connect without it.
    if (!profile.tls?.clientCert !== !profile.tls?.clientKey) {
      throw new Error('mutual TLS needs both a client certificate and its key');
    }
    return toClientOptions(profile);
  } catch (cause) {
    throw new SettingsError(`cannot read Temporal's settings: ${firstLine(cause)}`);
  }
}

/** The library would pass over these mistakes, and connect to localhost or without TLS. */
function checkVariables(env: Record<string, string>): void {
  const { TEMPORAL_CONFIG_FILE: file, TEMPORAL_TLS: tls, TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: unverified } = env;
  if (file && !existsSync(file)) throw new Error(`TEMPORAL_CONFIG_FILE names ${file}, which does not exist`);
  if (tls !== undefined && !/^(true|false|1|0)$/.test(tls))
    throw new Error(`TEMPORAL_TLS is "${tls}", not true or false`);
  if (unverified && !/^(false|0)$/.test(unverified)) {
    throw new Error(
      'TEMPORAL_TLS_DISABLE_HOST_VERIFICATION is not supported; set TEMPORAL_TLS_SERVER_NAME to the name in the ' +
        "server's certificate, and TEMPORAL_TLS_SERVER_CA_CERT_PATH if need be",
    );
  }
}

function loadProfile(profile: string | undefined, overrideEnvVars: Record<string, string>): ClientConfigProfile {
  try {
    return loadClientConfigProfile({ profile, overrideEnvVars });
  } catch (error) {
    // The library trips over a config file that has no profiles, such as an empty one.
    if ((error as Error).name !== 'TypeError') throw error;
    return loadClientConfigProfile({ profile, overrideEnvVars, configSource: { data: '[profile]' } });
  }
}

/** gRPC would refuse these too, but by quoting them. */
function withSoundHeaders(profile: ClientConfigProfile): ClientConfigProfile {
  const sound = (what: string, value: unknown): string => {
    const text = String(value).trim();
    if (/^[ -~]*$/.test(text)) return text;
    throw new Error(`${what} holds a line break or another character that no header may hold`);
  };
  const { apiKey, grpcMeta = {} } = profile;
  const headers = Object.entries(grpcMeta).map(([name, value]) => [name, sound(`the header ${name}`, value)] as const);
  return { ...profile, apiKey: apiKey && sound('the API key', apiKey), grpcMeta: Object.fromEntries(headers) };
}

async function loadCodec(path: string): Promise<PayloadCodec> {
  const module = (await import(pathToFileURL(resolve(path)).href).catch((cause: unknown) => {
    throw new SettingsError(`cannot load the codec ${path}: ${firstLine(cause)}`);
  })) as { default?: Partial<PayloadCodec> };
  if (typeof module.default?.encode !== 'function' || typeof module.default.decode !== 'function') {
    throw new SettingsError(`the codec ${path} must have a default export with the methods encode and decode`);
  }
  return module.default as PayloadCodec;
}

/** A parser's message goes on to quote the file, which may hold a key. */
function firstLine(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split('\n', 1).join('');
}
