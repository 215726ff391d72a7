"""running_tasks.py SECONDS [uvloop]: tasks that compute under every kind of await. Each prints its chain once, as
asyncio's own call graph has it: the functions from the outermost, with semicolons between them."""

import asyncio
import sys
import time

END = time.monotonic() + float(sys.argv[1])


def compute():
    until = time.monotonic() + 0.002
    while time.monotonic() < until:
        pass


def chain_of(graph):
    own = [entry.frame.f_code.co_qualname for entry in reversed(graph.call_stack)]
    return (chain_of(graph.awaited_by[0]) if graph.awaited_by else []) + own


async def work():
    await asyncio.sleep(0.01)
    print(";".join(chain_of(asyncio.capture_call_graph())), flush=True)
    while time.monotonic() < END:
        compute()
        await asyncio.sleep(0)


async def gathered():
    await work()


async def in_task():
    await work()


async def shared():
    await work()


async def gather_two():
    await asyncio.gather(gathered(), asyncio.sleep(0.1))


async def await_task():
    await asyncio.create_task(in_task())


async def await_shared(task):
    await task


async def in_group():
    task = asyncio.create_task(shared())
    async with asyncio.TaskGroup() as group:
        for coroutine in gather_two(), await_task(), await_shared(task), await_shared(task):
            group.create_task(coroutine)


async def main():
    await in_group()


asyncio.run(main(), loop_factory=__import__("uvloop").new_event_loop if sys.argv[2:] else None)
