/* Runs a script in libpython. Naming a type makes the linker give this program its own copy of it. */
#include <Python.h>

__attribute__((noinline)) static int host_calls_python(const char* path) {
  return PyRun_SimpleFile(fopen(path, "r"), path) != 0;
}

int main(int argc, char** argv) {
  Py_Initialize();
  return argc != 2 || PyUnicode_CheckExact(Py_None) || PyCode_Check(Py_None) || host_calls_python(argv[1]);
}
