local rt, same, host = ...

host.calls()
same(rt.wait(host.promise()), "from the host")
same(#rt.wait(host.job()), 100)
rt.wait(host.instruction())
