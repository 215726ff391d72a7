"""tasks.py COUNT: asyncio tasks that stay suspended, under a task group and a gather. It prints a line once they are."""

import asyncio
import sys


async def await_event(events):
    await events.get()


async def subscribe(events):
    await await_event(events)


async def fetch(lock):
    async with lock:
        pass


async def fetch_both(lock):
    await asyncio.gather(fetch(lock), fetch(lock))


async def main():
    lock, events = asyncio.Lock(), asyncio.Queue()
    await lock.acquire()
    async with asyncio.TaskGroup() as group:
        group.create_task(fetch_both(lock))
        for _ in range(int(sys.argv[1])):
            group.create_task(subscribe(events))
        await asyncio.sleep(0.01)
        print(0, flush=True)


asyncio.run(main())
