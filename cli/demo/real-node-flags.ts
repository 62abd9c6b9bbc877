/** The flags with which `sandbox` and `demo` get real nodes. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { MOST_NODES, type RealNodes } from '../../sandbox/real/settings.js';
import { CommandError, Exit } from '../errors.js';
import { notEmpty, repeated } from '../flags.js';

export interface RealNodeFlags {
  realNodes?: number;
  loadImage?: string[];
  hostPath?: string[];
}

export function withRealNodeFlags(command: Command): Command {
  const paths = (path: string, earlier?: string[]): string[] => repeated(notEmpty(path), earlier);
  return command
    .addOption(
      new Option('--real-nodes <count>', 'run pods as containers, under this many real kubelets; needs root')
        .argParser(nodeCount)
        .conflicts(['runCommands', 'context']),
    )
    .option('--load-image <archive>', 'load this image archive into the real nodes; may be repeated', paths)
    .option(
      '--host-path <folder>',
      'let the real nodes read this folder, for hostPath volumes; may be repeated',
      paths,
    );
}

export function realNodesOf({ realNodes, loadImage, hostPath }: RealNodeFlags): RealNodes | undefined {
  if (realNodes) return { count: realNodes, images: loadImage, hostPaths: hostPath };
  if (!loadImage && !hostPath) return undefined;
  throw new CommandError(`${loadImage ? '--load-image' : '--host-path'} needs --real-nodes`, Exit.usage);
}

function nodeCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_NODES) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MOST_NODES}.`);
}
