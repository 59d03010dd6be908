import type { SandboxLimits } from "../limits.ts";

const threadsPerProcess = 8;
/** The proxy's port in a network that a command has to itself. */
export const ownProxyPort = 3128;
/** Where a command finds the files that are made for it. */
export const supportFolder = "/run/legato";

/**
 * Closes any descriptor that this process inherited from its own parent, which would lead out of the sandbox. Then
 * sets the limits, and bridges the proxy's port to its socket.
 */
const prelude = `
unset bridge left listening
for file in /proc/1/fd/*; do (( \${file##*/} > 3 )) && eval "exec \${file##*/}>&-"; done
ulimit -c 0; ulimit -f "$2"; ulimit -u "$3"
if [[ $4 ]]; then
  "$4" TCP4-LISTEN:$5,bind=127.0.0.1,reuseaddr,fork,backlog=128 UNIX-CONNECT:${supportFolder}/proxy.sock >&2 3>&- &
  bridge=$!
  printf -v listening '0100007F:%04X 00000000:0000 0A' "$5"
  until [[ $(</proc/net/tcp) == *"$listening"* ]]; do kill -0 $bridge || break; done
fi
`;

/**
 * Process 1 of a command's sandbox. Its arguments are the command, the limits on file size (in KB) and threads, and
 * socat's path and port if there is a proxy. With a sixth, it first refreshes git's index. It reports `left` if it had
 * to end processes that the command left running.
 *
 * Output passes through `cat` because Node hands over a socket, which `> /dev/stderr` cannot open.
 */
export const initScript = `${prelude}
[[ $6 ]] && git update-index -q --unmerged --refresh >&2 3>&-
exec 4> >(trap '' TERM; exec /bin/cat 3>&-)
relay=$!
"$BASH" -c "$1" bash >&4 2>&4 3>&- 4>&-
status=$?
exec 4>&-
for _ in {1..20}; do
  found=
  for process in /proc/[0-9]*; do
    pid=\${process#/proc/}
    [[ $pid == 1 || $pid == "$relay" || $pid == "$bridge" ]] && continue
    read -r stat < $process/stat || continue
    stat=(\${stat##*) })
    [[ \${stat[0]} == Z || \${stat[1]} == "$bridge" ]] || { kill -9 $pid && found=1 left=1; }
  done
  [[ $found ]] || break
done
[[ $left ]] && printf left >&3
[[ $found ]] || wait $relay
exit $status
`;

/**
 * Process 1 of an MCP server's sandbox. It takes the same limits and proxy, and then the server's command line. It waits
 * for an empty line, so that the server prints nothing before someone listens.
 */
export const serverScript = `${prelude}
shift 5
read -r
"$@" 3>&-
exit
`;

/** Arguments 2 to 5 of either script. */
export function preludeArguments(limits: SandboxLimits, socat: string | undefined, proxyPort: number): string[] {
  return [Math.ceil(limits.fileBytes / 1024), limits.processes * threadsPerProcess, socat ?? "", proxyPort].map(String);
}
