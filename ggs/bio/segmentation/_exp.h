#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* exp of each value in [-80, 0], to a relative 5e-6 at worst. Unlike a loop over expf, compilers
   turn this one into vector instructions. */
static inline void exp_each(float *values, ptrdiff_t n) {
    const float shift = 12582912.0f; /* adding it rounds to an integer, left in the low bits */
    for (ptrdiff_t i = 0; i < n; i++) {
        float rounded = values[i] * 1.44269504f + shift, power;
        float r = values[i] - (rounded - shift) * 0.693147181f;
        uint32_t bits;
        memcpy(&bits, &rounded, sizeof bits);
        bits = (bits + 127) << 23;
        memcpy(&power, &bits, sizeof power);
        float tail = 1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f));
        values[i] = power * (1 + r * (1 + r * (0.5f + r * (1 / 6.0f + r * tail))));
    }
}
