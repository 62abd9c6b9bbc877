/** What one pod's end says by itself. */
import type { Witness } from './witness.js';

const HARDWARE =
  /uncorrectable (ECC|NVLink)|ECC error|cudaError(ECC|Nvlink)Uncorrectable|\bXid\b|fallen off the bus|GPU is lost|GPU requires reset|Unable to determine the device handle|HW Exception by GPU|Machine check/i;
const REFUSAL = /^(UnexpectedAdmissionError|TopologyAffinityError|OutOf\w.*)$/;
/** An image that needs a newer driver fails in these words too, and on every node. */
const NO_DEVICE = /nvidia-container-cli: (?!requirement error)/;
const PROGRAM =
  /\b(ModuleNotFound|Import|Syntax|Indentation|Name|UnboundLocal|Type|Value|Key|Attribute|Index|Assertion|ZeroDivision|NotImplemented|FileNotFound|Recursion|OutOfMemory)Error\b|out of memory|device-side assert/;

export function onlyLostPeer({ log, podReason }: Witness): boolean {
  return (log === 'lostPeer' || log === 'timedOut' || log === 'partlySilent') && podReason !== 'OOMKilled';
}

/** A rank that loses its peer raises an error or aborts. It is not killed, nor evicted. */
export function diedHard({ exitCode, podReason }: Pick<Witness, 'exitCode' | 'podReason'>): boolean {
  return exitCode === undefined || (exitCode > 128 && exitCode !== 134) || (podReason ?? 'Error') !== 'Error';
}

/** As a container seems to have been whose node went down under it. */
export function wasKilledUnexplained(witness: Witness): boolean {
  const hasEnded = witness.fate === 'failed' || witness.fate === 'crashedEarlier';
  return hasEnded && diedHard(witness) && witness.log !== 'own' && !isProgramsFault(witness) && !nodeFaultIn(witness);
}

/** Why the pod's end is its node's fault, if it is. */
export function nodeFaultIn({ podReason = '', podMessage = '', error = '' }: Witness): string | undefined {
  if (REFUSAL.test(podReason) || NO_DEVICE.test(podMessage)) return 'would not start it';
  return HARDWARE.test(error) ? 'gave it a hardware error' : undefined;
}

/** It would have failed so on any node. */
export function isProgramsFault({ error = '', podReason }: Witness): boolean {
  return podReason === 'OOMKilled' || podReason === 'Evicted' || PROGRAM.test(error);
}

/** Any other failure may be the echo of a lost peer, in words that we do not know. */
export function isNoEcho(witness: Witness): boolean {
  const wasKilled = witness.fate === 'running' ? false : diedHard(witness);
  return (
    wasKilled ||
    /\bSIG(KILL|SEGV|BUS)\b/.test(witness.error ?? '') ||
    isProgramsFault(witness) ||
    !!nodeFaultIn(witness)
  );
}
