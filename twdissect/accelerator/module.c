/* The extension module twdissect.accelerator._native. It keeps no state. */

#include "native.h"

#define EACH_FUNCTION(DO)                                                                    \
    DO(peel_records) DO(decompress) DO(read_int) DO(unpack_ints) DO(decode) DO(parse_chunks) \
    DO(apply_delta) DO(pick_items) DO(fill_templates) DO(fill_lines) DO(decrypt)
#define DECLARE(name) FUNCTION(name);
#define LIST(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL},

EACH_FUNCTION(DECLARE)

static PyMethodDef functions[] = {EACH_FUNCTION(LIST){NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
