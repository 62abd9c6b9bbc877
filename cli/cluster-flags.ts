/** The flags of the commands that reach the cluster themselves. */
import { type Command, InvalidArgumentError, Option } from 'commander';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespaces?: string[];
}

/** An option that the variable JOBSET_<FLAG> sets too. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`JOBSET_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

export function withClusterFlags(command: Command): Command {
  const options = [
    setting('--kubeconfig <file>', "the kubeconfig; else KUBECONFIG, ~/.kube/config or the pod's service account"),
    setting('--context <name>', 'the context of the kubeconfig'),
  ];
  for (const option of options) command.addOption(option.helpGroup('Connection:'));
  return command;
}

export function namespacesOption(description: string): Option {
  return setting('--namespaces <a,b>', description).argParser((list, earlier: string[] = []) => {
    const names = list.split(',').map((name) => name.trim());
    // An empty list must not quietly stand for the whole cluster.
    const bad = names.find((name) => !/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(name));
    if (bad !== undefined) throw new InvalidArgumentError(`"${bad}" is not the name of a namespace.`);
    return [...new Set([...earlier, ...names])].sort();
  });
}
