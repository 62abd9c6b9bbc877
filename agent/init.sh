# The container's first process. Node.js cannot reap orphans, and a shell does so while it waits.
# It uses builtins alone, since the image may have no other program.
here=${0%/*}
unset NODE_OPTIONS LD_PRELOAD KUBECONFIG
exec 3<&0
HOME=$here "$here/ld.so" --library-path "$here" "$here/node" --max-semi-space-size=1 "$here/agent.cjs" "$@" <&3 3<&- &
agent=$!
for signal in TERM INT HUP QUIT USR1 USR2; do
  trap "signalled=yes; kill -s $signal $agent 2>/dev/null" $signal
done
signalled=yes
while [ "$signalled" ]; do
  signalled=
  wait $agent
  code=$?
done
exit $code
