/* The extension module twdissect.accelerator._native. It keeps no state. */

#include "native.h"

#define ENTRY(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL}

static PyMethodDef functions[] = {
    ENTRY(decompress),
    ENTRY(read_int),
    ENTRY(unpack_ints),
    ENTRY(apply_delta),
    ENTRY(decode),
    ENTRY(parse_chunks),
    ENTRY(fill_templates),
    ENTRY(decrypt),
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
