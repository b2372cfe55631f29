/* Huffman decoding. The twin is in teeworlds/codec/huffman.py, which also makes the table.
 *
 * A node up to END_MARK is a leaf. The table's shortcuts say what the next bits hold: a run of zero bytes,
 * which take a bit each, and the node after them. The few longer codes go on from there a bit at a time.
 */

#include "native.h"

enum { END_MARK = 256, INNER_NODES = 256, SHORTCUT_BITS = 12, LONGEST_STEP = 32 };

typedef struct {
    struct {
        uint16_t node;
        uint8_t zeros, length; /* the bits that both take */
    } shortcuts[1 << SHORTCUT_BITS];
    uint16_t children[INNER_NODES][2];
} Tree;

/* (data) -> the plain bytes, and the input after the code; None there if it has no end mark */
FUNCTION(decompress) {
    Reader reader;
    if (ARGUMENT_COUNT != 1 || !PyBytes_CheckExact(TABLE) || PyBytes_GET_SIZE(TABLE) != sizeof(Tree)
        || !open_reader(ARGUMENT(0), NULL, &reader))
        return ask_twin(args, count);
    const Tree *tree = (const Tree *)PyBytes_AS_STRING(TABLE);
    char *plain = PyMem_Malloc(8 * (reader.end - reader.next) + 16), *next = plain; /* codes have 1+ bits */
    if (!plain)
        return PyErr_NoMemory();
    uint64_t bits = 0; /* those that wait, lowest first */
    int waiting = 0, node = 0;
    while (node < END_MARK) {
        for (; waiting < LONGEST_STEP && reader.next < reader.end; waiting += 8)
            bits |= (uint64_t)*reader.next++ << waiting;
        int pattern = bits & ((1 << SHORTCUT_BITS) - 1), length = tree->shortcuts[pattern].length;
        int zeros = tree->shortcuts[pattern].zeros & 15;
        node = tree->shortcuts[pattern].node;
        for (; node > END_MARK && node <= END_MARK + INNER_NODES && length < waiting; length++)
            node = tree->children[node - END_MARK - 1][bits >> length & 1];
        next = (char *)memset(next, 0, 16) + Py_MIN(zeros, waiting);
        if (length <= zeros || length > waiting) {
            node = END_MARK + 1; /* the bits end inside a code */
        } else {
            *next = (char)node;
            next += node < END_MARK;
            bits >>= length;
            waiting -= length;
        }
    }
    const uint8_t *rest = reader.next - waiting / 8;
    PyObject *result[] = {slice(plain, next - plain),
                          node == END_MARK ? slice(rest, reader.end - rest) : Py_NewRef(Py_None)};
    PyMem_Free(plain);
    return tuple_from(result, 2);
}
