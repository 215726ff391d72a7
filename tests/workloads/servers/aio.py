"""As threaded.py, on aiohttp."""

import asyncio
import os
import socket

import aiohttp
from aiohttp import web

from threaded import render_report

cache_lock = asyncio.Lock()


async def refresh_cache():
    async with cache_lock:
        await asyncio.sleep(0.04)


async def read_cache():
    refresh = asyncio.create_task(refresh_cache())
    await asyncio.sleep(0)
    async with cache_lock:
        await refresh


async def ask_backend():
    async with aiohttp.request("GET", f"http://127.0.0.1:{os.environ['BACKEND']}/sleep") as reply:
        await reply.read()


async def answer(request):
    if request.path == "/compute":
        render_report()
    elif request.path == "/lock":
        await read_cache()
    elif request.path == "/backend":
        await ask_backend()
    return web.Response(text="ok")


application = web.Application()
application.router.add_get("/{path:.*}", answer)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
web.run_app(application, sock=listener, print=None)
