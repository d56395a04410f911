/* The scan: the odds of every window of a sequence under a weight matrix.
 *
 * Scores are logs to base 2 in fixed point, so their sums are exact, and weights are added in 16
 * lanes whatever the vector's length. Hence all variants give the same bits. The kernel at the end
 * of this file is written once and included for each variant.
 */
#ifndef GGS_SCAN_H
#define GGS_SCAN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SCAN_SHIFT 12
#define SCAN_BIT (1 << SCAN_SHIFT)
#define SCAN_RANGE (100 * SCAN_BIT) /* beyond it, weights are 0 or 2^100 */
#define SCAN_MAX_WIDTH 100

typedef struct {
    const uint8_t *words;  /* four letters: the code of the pair at each position; else the letter */
    const uint32_t *cost;  /* running sum of -log2 of the background, which may wrap around */
    const int32_t *bonus;  /* added to each window's score; or NULL */
    const int32_t *scores; /* (width, size), with a row of zeros before and two after */
    int32_t *tables;       /* (2, SCAN_MAX_WIDTH / 2, 16), for the pairs of columns */
    float *forward, *reverse; /* the results, padded to 16; `reverse` is NULL for one strand */
    float sums[32];        /* [n + i], for n = 1, 2 .. 16: the sum of the windows that are i mod n */
    ptrdiff_t windows;
    int32_t lean[2];       /* added to the scores of each strand */
    int32_t offset;        /* added to every score */
    int width, size, stale; /* stale: whether `scores` changed since the last scan */
} Scan;

/* Where, in two adjacent columns, each pair of letters finds its scores. */
static const uint8_t scan_pair[4][16] = {
    {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3},
    {4, 5, 6, 7, 4, 5, 6, 7, 4, 5, 6, 7, 4, 5, 6, 7},
    {7, 7, 7, 7, 6, 6, 6, 6, 5, 5, 5, 5, 4, 4, 4, 4},
    {3, 2, 1, 0, 3, 2, 1, 0, 3, 2, 1, 0, 3, 2, 1, 0},
};
static const int32_t scan_lane[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

#define NAME scan_portable
#define LANES 4
#define TARGET
#define LOOK16(t, p) ((ints){(t)[(p)[0]], (t)[(p)[1]], (t)[(p)[2]], (t)[(p)[3]]})
#define LOOK32 LOOK16
#include "scan.h"

#ifdef __x86_64__
#include <immintrin.h>

#define NAME scan_avx2
#define LANES 8
#define TARGET __attribute__((target("avx2")))
#define INDEX8(p) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(p)))
#define HALF(t, p) _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float *)(t)), INDEX8(p))
#define CHOOSE(a, b, p, bit) _mm256_blendv_ps(a, b, (__m256)_mm256_slli_epi32(INDEX8(p), 31 - bit))
#define LOOK16(t, p) ((ints)CHOOSE(HALF(t, p), HALF((t) + 8, p), p, 3))
#define LOOK32(t, p) ((ints)CHOOSE((__m256)LOOK16(t, p), (__m256)LOOK16((t) + 16, p), p, 4))
#include "scan.h"

#define NAME scan_avx512
#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define INDEX16(p) _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)(p)))
#define LOOK16(t, p) ((ints)_mm512_permutexvar_epi32(INDEX16(p), _mm512_loadu_si512(t)))
#define LOOK32(t, p) \
    ((ints)_mm512_permutex2var_epi32(_mm512_loadu_si512(t), INDEX16(p), _mm512_loadu_si512((t) + 16)))
#include "scan.h"

static inline int scan_best_variant(void) {
    return __builtin_cpu_supports("avx512dq") ? 2 : __builtin_cpu_supports("avx2") ? 1 : 0;
}
static void (*const scan_variants[])(Scan *) = {scan_portable, scan_avx2, scan_avx512};
#else
static inline int scan_best_variant(void) { return 0; }
static void (*const scan_variants[])(Scan *) = {scan_portable};
#endif

static inline void scan_run(Scan *scan, int variant) { scan_variants[variant](scan); }

#elif defined(NAME)

TARGET static void NAME(Scan *scan) {
    typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    typedef uint32_t naturals __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    const int width = scan->width, size = scan->size, pairs = (width + 1) / 2;
    const int32_t *scores = scan->scores, *bonus = scan->bonus, offset = scan->offset;
    const int32_t lean[2] = {scan->lean[0], scan->lean[1]};
    const uint32_t *cost = scan->cost;
    const ptrdiff_t windows = scan->windows;
    const uint8_t *words = scan->words;
    float *const out[2] = {scan->forward, scan->reverse};
    int32_t *ahead = scan->tables, *behind = ahead + 8 * SCAN_MAX_WIDTH;

    for (int c = 0; size == 4 && scan->stale && c < pairs; c++)
        for (int i = 0; i < 16; i += LANES) {
            const int32_t *first = scores + 8 * c, *last = scores + 4 * (width - 2 - 2 * c);
            *(ints *)(ahead + 16 * c + i) =
                LOOK16(first, scan_pair[0] + i) + LOOK16(first, scan_pair[1] + i);
            *(ints *)(behind + 16 * c + i) =
                LOOK16(last, scan_pair[2] + i) + LOOK16(last, scan_pair[3] + i);
        }
    scan->stale = 0;

    floats sums[16 / LANES] = {0};
    for (ptrdiff_t block = 0; block < windows; block += 16)
        for (int part = 0; part < 16 / LANES; part++) {
            const ptrdiff_t at = block + part * LANES;
            ints base = (ints)(*(naturals *)(cost + at + width) - *(naturals *)(cost + at)) + offset;
            if (bonus) base += *(ints *)(bonus + at);
            ints score[2] = {base + lean[0], base + lean[1]};
            if (size == 4)
                for (int c = 0; c < pairs; c++) {
                    score[0] += LOOK16(ahead + 16 * c, words + at + 2 * c);
                    score[1] += LOOK16(behind + 16 * c, words + at + 2 * c);
                }
            else
                for (int c = 0; c < width; c++) score[0] += LOOK32(scores + size * c, words + at + c);
            const ints inside = *(ints *)scan_lane < (int32_t)(windows - at);
            floats both = {0};
            for (int strand = 0; strand < 2 && out[strand]; strand++) {
                const ints high = score[strand] > SCAN_RANGE;
                const ints x = (score[strand] & ~high) | (SCAN_RANGE & high);
                /* 2^f on [0, 1) to 1e-4, which is the precision of the scores. */
                const floats f = __builtin_convertvector(x & (SCAN_BIT - 1), floats) * (1.f / SCAN_BIT);
                const floats power = (1.f + .69511674f * f) + (f * f) * (.22764499f + .07706708f * f);
                const naturals exponent = (naturals)(x >> SCAN_SHIFT) << 23;
                const floats weight =
                    (floats)((ints)((naturals)power + exponent) & inside & (x > -SCAN_RANGE));
                *(floats *)(out[strand] + at) = weight;
                both += weight;
            }
            sums[part] += both;
        }
    memcpy(scan->sums + 16, sums, sizeof sums);
    typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
    quad *tree = (quad *)scan->sums;
    tree[2] = tree[4] + tree[6], tree[3] = tree[5] + tree[7];
    const quad top = tree[1] = tree[2] + tree[3];
    scan->sums[2] = top[0] + top[2], scan->sums[3] = top[1] + top[3];
    scan->sums[1] = (top[0] + top[2]) + (top[1] + top[3]);
}

#undef NAME
#undef LANES
#undef TARGET
#undef LOOK16
#undef LOOK32
#endif
