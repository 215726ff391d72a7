/* lua_host SCRIPT SECONDS CASE...: runs a script under LuaJIT, and gives it C functions to call. */
#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>
#include <stdio.h>

#include "spin.h"

/* Called through the FFI, so from compiled traces too. */
FRAME int called_by_ffi(int rounds) {
  for (int i = 0; i < rounds; ++i) __asm__ volatile("");
  return rounds;
}

/* Calls its argument, so that the interpreter is entered a second time. */
FRAME int call_back(lua_State* lua) {
  lua_call(lua, 0, 0);
  return 0;
}

FRAME void work_begins(void) { __asm__ volatile(""); }
FRAME void work_ends(void) { __asm__ volatile("nop"); }

FRAME int run_script(int count, char** arguments) {
  lua_State* lua = luaL_newstate();
  luaL_openlibs(lua);
  lua_register(lua, "call_back", call_back);
  int status = luaL_loadfile(lua, arguments[0]);
  for (int i = 1; i < count; ++i) lua_pushstring(lua, arguments[i]);
  if (status == 0) status = lua_pcall(lua, count - 1, 0, 0);
  if (status != 0) fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  lua_close(lua);
  return status;
}

int main(int count, char** arguments) { return count > 1 ? run_script(count - 1, arguments + 1) : 2; }
