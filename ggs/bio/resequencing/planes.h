/* Sequences as bit planes: bit i of a plane belongs to letter i. Planes end with a spare word. */
#include <stdint.h>

#if defined(__x86_64__)
#define WITH_POPCOUNT __attribute__((target("popcnt")))
#else
#define WITH_POPCOUNT
#endif

/* The 64 bits that start at a position. */
static inline uint64_t bits_at(const uint64_t *plane, int64_t at)
{
    const int shift = at & 63;
    plane += at >> 6;
    return plane[0] >> shift | plane[1] << 1 << (63 - shift);
}

/* The bits of one word that lie in [begin, end). */
static inline uint64_t word_mask(int64_t word, int64_t begin, int64_t end)
{
    uint64_t mask = ~0ULL;
    if (begin > 64 * word) mask <<= begin & 63;
    if (end < 64 * word + 64) mask &= ~(~0ULL << (end & 63));
    return mask;
}

static inline void copy_bits(
    uint64_t *sink, int64_t to, const uint64_t *source, int64_t from, int64_t length)
{
    while (length > 0) {
        const int64_t word = to >> 6, room = 64 - (to & 63);
        const uint64_t mask = word_mask(word, to, to + length);
        sink[word] = (sink[word] & ~mask) | (bits_at(source, from) << (to & 63) & mask);
        to += room, from += room, length -= room;
    }
}

/* sums[3 * i + j] counts the positions that have feature i of s (known, low bit, high bit, both)
 * and feature j of x (low bit, high bit, both). The counts C_ij follow from these moments. */
WITH_POPCOUNT static inline void add_word(
    const uint64_t *s, int64_t stride, uint64_t low, uint64_t high, int64_t *sums)
{
    const uint64_t known = s[2 * stride];
    const uint64_t rows[4] = {known, known & s[0], known & s[stride], known & s[0] & s[stride]};
    for (int i = 0; i < 4; i++) {
        sums[3 * i] += __builtin_popcountll(rows[i] & low);
        sums[3 * i + 1] += __builtin_popcountll(rows[i] & high);
        sums[3 * i + 2] += __builtin_popcountll(rows[i] & low & high);
    }
}

/* Lay x[from : from + length] against s[to : to + length], and add `sign` times their moments. */
WITH_POPCOUNT static inline void add_moments(
    const uint64_t *s, const uint64_t *x, int64_t stride, int64_t to, int64_t from, int64_t length,
    int64_t sign, int64_t *moments)
{
    int64_t sums[12] = {0};
    while (length > 0) {
        const int64_t word = to >> 6, room = 64 - (to & 63);
        const uint64_t mask = word_mask(word, to, to + length);
        add_word(s + word, stride, bits_at(x, from) << (to & 63) & mask,
                 bits_at(x + stride, from) << (to & 63) & mask, sums);
        to += room, from += room, length -= room;
        for (; length >= 64; to += 64, from += 64, length -= 64)
            add_word(s + (to >> 6), stride, bits_at(x, from), bits_at(x + stride, from), sums);
    }
    for (int i = 0; i < 12; i++) moments[i] += sign * sums[i];
}

/* How much of x[from : from + length] can lie at `to` before it has `slack` more mismatches with
 * s than the letters that are there now. */
WITH_POPCOUNT static inline int64_t fitting_length(
    const uint64_t *s, const uint64_t *x, int64_t stride, int64_t to, int64_t from, int64_t length,
    int slack)
{
    for (int64_t done = 0; done < length; done += 16) {
        const int64_t at = to + done;
        const uint64_t known = bits_at(s + 2 * stride, at) & 0xFFFF & word_mask(0, 0, length - done);
        const uint64_t low = bits_at(s, at), high = bits_at(s + stride, at);
        slack += __builtin_popcountll(
            known & ((bits_at(x, at) ^ low) | (bits_at(x + stride, at) ^ high)));
        slack -= __builtin_popcountll(
            known & ((bits_at(x, from + done) ^ low) | (bits_at(x + stride, from + done) ^ high)));
        if (slack < 0) return done + 15 < length ? done + 15 : length - 1;
    }
    return length;
}
