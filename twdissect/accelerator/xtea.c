/* XTEA in ECB mode, with little-endian words. The twin is in metin2/crypto/xtea.py. */

#include "native.h"

enum { BLOCK = 8, KEY_SIZE = 16, CYCLES = 32 };
static const uint32_t DELTA = 0x9E3779B9;

static void store_word(char *bytes, uint32_t word) {
    for (int index = 0; index < 4; index++)
        bytes[index] = (char)(word >> 8 * index);
}

/* (data, key) -> the plain bytes */
FUNCTION(decrypt) {
    Reader data, key;
    if (ARGUMENT_COUNT != 2 || !open_reader(ARGUMENT(0), NULL, &data) || !open_reader(ARGUMENT(1), NULL, &key)
        || (data.end - data.next) % BLOCK || key.end - key.next != KEY_SIZE)
        return ask_twin(args, count);
    PyObject *plain = PyBytes_FromStringAndSize(NULL, data.end - data.next);
    for (Py_ssize_t at = 0; plain && at < data.end - data.next; at += BLOCK) {
        uint32_t left = load_word(data.next + at), right = load_word(data.next + at + 4);
        for (uint32_t cycle = 0, sum = DELTA * CYCLES; cycle < CYCLES; cycle++) {
            right -= ((left << 4 ^ left >> 5) + left) ^ (sum + load_word(key.next + 4 * (sum >> 11 & 3)));
            sum -= DELTA;
            left -= ((right << 4 ^ right >> 5) + right) ^ (sum + load_word(key.next + 4 * (sum & 3)));
        }
        store_word(PyBytes_AS_STRING(plain) + at, left);
        store_word(PyBytes_AS_STRING(plain) + at + 4, right);
    }
    return plain;
}
