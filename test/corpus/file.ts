/** A release's corpus: workflow histories and state annotations, compressed together in one file. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import proto from '@temporalio/proto';
import { parseJson } from '../../model/json.js';
import type { RecordedRun } from '../support/histories.js';

const { History } = proto.temporal.api.history.v1;
const FOLDER = new URL('../histories/', import.meta.url);
const SUFFIX = '.json.br';

export interface Corpus {
  runs: RecordedRun[];
  annotations: string[];
}

export const releases = () =>
  readdirSync(FOLDER).flatMap((file) => (file.endsWith(SUFFIX) ? file.slice(0, -SUFFIX.length) : []));

export function runFrom(bytes: Uint8Array): RecordedRun {
  const history = History.decode(bytes);
  const { workflowId, originalExecutionRunId } = history.events[0]!.workflowExecutionStartedEventAttributes!;
  return { workflowId: workflowId!, runId: originalExecutionRunId!, history };
}

export const bytesOf = ({ history }: RecordedRun) => Buffer.from(History.encode(history).finish());

function read(file: string) {
  return JSON.parse(brotliDecompressSync(readFileSync(new URL(file + SUFFIX, FOLDER))).toString());
}

/** Refuses to write over a file. */
function write(file: string, content: unknown) {
  const packed = brotliCompressSync(JSON.stringify(content), { params: { [constants.BROTLI_PARAM_LGWIN]: 24 } });
  writeFileSync(new URL(file + SUFFIX, FOLDER), packed, { flag: 'wx' });
}

export function readCorpus(release: string): Corpus {
  const { histories, annotations } = read(release);
  return { runs: histories.map((each) => runFrom(Buffer.from(each, 'latin1'))), annotations };
}

/** Each history is protobuf with a character for each byte, which compresses well. */
export const writeCorpus = (release: string, { runs, annotations }: Corpus) =>
  write(release, { histories: runs.map((run) => bytesOf(run).toString('latin1')), annotations });

export const isOfJobSet = ({ history }: RecordedRun) =>
  history.events![0]!.workflowExecutionStartedEventAttributes!.workflowType!.name === 'jobSet';

export const jobSetRunsOf = (release: string) => readCorpus(release).runs.filter(isOfJobSet);

/** For each of `jobSetRunsOf`, what its own release answered after each workflow task, by the event that began it. */
export type Reports = Record<number, { attempts: any[]; logs: any[] }>[];

export const readReports = (release: string): Reports => read(`reports/${release}`);
export const writeReports = (release: string, reports: Reports) => write(`reports/${release}`, reports);

/** The first argument of a workflow or an activity, unless it is encrypted or no JSON. */
export function inputOf(attributes) {
  const [payload] = attributes?.input?.payloads ?? [];
  const isJson = payload && Buffer.from(payload.metadata.encoding).toString() === 'json/plain';
  return isJson ? (parseJson(Buffer.from(payload.data).toString()) as any) : undefined;
}
