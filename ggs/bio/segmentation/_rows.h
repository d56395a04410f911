/* The filter's inner loops: one letter's effect on every live start, sixteen starts at a time.
   Sums have a fixed order, so every instruction set gives the same bits. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define VARIANTS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VARIANTS
#endif

#define WIDTH 16
#define EACH(k) _Pragma("GCC unroll 1") for (int k = 0; k < WIDTH; k++)

static inline __attribute__((always_inline)) float total_of(const float *sums) {
    float half[8], quarter[4];
    for (int k = 0; k < 8; k++) half[k] = sums[k] + sums[k + 8];
    for (int k = 0; k < 4; k++) quarter[k] = half[k] + half[k + 4];
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

/* A row holds whole counts as of the start of a block. `seen` brings them up to date, and the
   prior's part is added last, since a tiny one would not survive a subtraction. */
typedef struct {
    const float *row;
    float seen, prior;
} Counts;

#define AT(counts, i) ((counts).row[i] + (counts).seen + (counts).prior)

/* Multiply each gain by `factor` and by its start's prediction of a letter. Writes the sums of
   gain * scale and of gain * scale * before. Returns whether a gain has left [2^-32, 2^32). */
VARIANTS static int step_forward(
    ptrdiff_t n, float *restrict gain, const float *restrict scale, const float *restrict before,
    Counts letter, Counts length, float factor, float *restrict sums)
{
    float weights[WIDTH] = {0}, moments[WIDTH] = {0};
    uint32_t outside[WIDTH] = {0}, any = 0;
    for (ptrdiff_t i = 0; i < n; i += WIDTH) EACH(k) {
        float value = gain[i + k] * factor * (AT(letter, i + k) / AT(length, i + k));
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        gain[i + k] = value;
        outside[k] |= bits - (95u << 23);
        value *= scale[i + k];
        weights[k] += value;
        moments[k] += value * before[i + k];
    }
    EACH(k) any |= outside[k];
    sums[0] = total_of(weights);
    sums[1] = total_of(moments);
    return any >> 29;
}

/* Undo `step_forward`, and write the weights that it had summed, and their sums by column.
   A segment that ends at this letter has `unit` times the weight as its mass. That is added to the
   masses, and written for each letter of the segment. Then it returns what `add_shares` would. */
VARIANTS static float step_back(
    ptrdiff_t n, float *restrict gain, const float *restrict scale, Counts letter, Counts length,
    float factor, float *restrict weights, float *restrict columns, float unit,
    float *restrict masses, float *restrict by_letter, Counts counted, float *restrict shares)
{
    float by_column[WIDTH] = {0}, sums[WIDTH] = {0};
    for (ptrdiff_t i = 0; i < n; i += WIDTH) EACH(k) {
        float weight = gain[i + k] * scale[i + k], mass = weight * unit;
        by_column[k] += weights[i + k] = weight;
        gain[i + k] *= AT(length, i + k) / (AT(letter, i + k) * factor);
        masses[i + k] += mass;
        by_letter[i + k] = mass /= AT(length, i + k) + 1;
        shares[i + k] += mass *= AT(counted, i + k);
        sums[k] += mass;
    }
    memcpy(columns, by_column, sizeof by_column);
    return total_of(sums);
}

/* Add by_letter * counts to the shares, and return the sum of what was added. */
VARIANTS static float add_shares(
    ptrdiff_t n, const float *restrict by_letter, Counts letter, float *restrict shares)
{
    float sums[WIDTH] = {0};
    for (ptrdiff_t i = 0; i < n; i += WIDTH) EACH(k) {
        float share = by_letter[i + k] * AT(letter, i + k);
        shares[i + k] += share;
        sums[k] += share;
    }
    return total_of(sums);
}

/* 2 to a power, which is held within the range of a double. */
static inline double two_to(int64_t power) {
    uint64_t bits = (uint64_t)((power < -900 ? -900 : power > 900 ? 900 : power) + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The whole part of the binary logarithm. */
static inline int64_t power_in(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int64_t)(bits >> 52) - 1023;
}

/* The first address from here on at which a vector does not straddle two cache lines. */
static inline float *aligned(void *memory) {
    return (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63);
}
