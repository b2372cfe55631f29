/* Huffman decoding. The twin is in teeworlds/codec/huffman.py, which also makes the table.
 *
 * A node up to END_MARK is a leaf. The table's shortcuts say where the next ten bits lead from the root,
 * and how many of them that takes. The few longer codes go on from there a bit at a time.
 */

#include "native.h"

enum { END_MARK = 256, INNER_NODES = 256, SHORTCUT_BITS = 10, MAX_CODE_BYTES = 1 << 24 };

typedef struct {
    struct {
        uint16_t node, length;
    } shortcuts[1 << SHORTCUT_BITS];
    uint16_t children[INNER_NODES][2];
} Tree;

/* The bytes' bits, lowest first. */
typedef struct {
    Reader reader;
    uint64_t waiting;
    int count;
} Bits;

/* The next symbol, or -1 if the bits end before it. */
static inline int next_symbol(const Tree *tree, Bits *bits) {
    while (bits->count <= 56 && bits->reader.next < bits->reader.end) {
        bits->waiting |= (uint64_t)*bits->reader.next++ << bits->count;
        bits->count += 8;
    }
    int pattern = bits->waiting & ((1 << SHORTCUT_BITS) - 1);
    int node = tree->shortcuts[pattern].node, length = tree->shortcuts[pattern].length;
    for (; node > END_MARK && node <= END_MARK + INNER_NODES && length < bits->count; length++)
        node = tree->children[node - END_MARK - 1][bits->waiting >> length & 1];
    if (node > END_MARK || length < 1 || length > bits->count || length > 56)
        return -1;
    bits->waiting >>= length;
    bits->count -= length;
    return node;
}

/* (data) -> the plain bytes, and the input after the code; None there if it has no end mark */
FUNCTION(decompress) {
    Bits bits = {0};
    if (ARGUMENT_COUNT != 1 || !PyBytes_CheckExact(TABLE) || PyBytes_GET_SIZE(TABLE) != sizeof(Tree)
        || !open_reader(ARGUMENT(0), NULL, &bits.reader) || PyBytes_GET_SIZE(ARGUMENT(0)) > MAX_CODE_BYTES)
        return ask_twin(args, count);
    const Tree *tree = (const Tree *)PyBytes_AS_STRING(TABLE);
    char *plain = PyMem_Malloc(8 * PyBytes_GET_SIZE(ARGUMENT(0)) + 1); /* a symbol takes at least a bit */
    if (!plain)
        return PyErr_NoMemory();
    Py_ssize_t size = 0;
    int symbol;
    while ((symbol = next_symbol(tree, &bits)) >= 0 && symbol != END_MARK)
        plain[size++] = (char)symbol;
    const uint8_t *rest = bits.reader.next - bits.count / 8;
    PyObject *result[] = {
        PyBytes_FromStringAndSize(plain, size),
        symbol < 0 ? Py_NewRef(Py_None) : PyBytes_FromStringAndSize((const char *)rest, bits.reader.end - rest),
    };
    PyMem_Free(plain);
    return tuple_from(result, 2);
}
