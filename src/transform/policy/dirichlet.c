#include "transform/policy/dirichlet.h"

#include <math.h>

/* Beyond these the shares are all but 0 and 1, or all but equal, and logarithms would overflow. */
static const double least_alpha = 1e-100;
static const double most_alpha = 1e12;

static double log_uniform(random_stream *random) {
    return log(1 - random_uniform(random, 0, 1));
}

/* The logarithm of a gamma variate, which for a small alpha would itself underflow. It is Marsaglia
 * and Tsang's method for alpha + 1, which accepts over 95% of its tries, times U^(1 / alpha). */
static double log_gamma_variate(random_stream *random, double alpha) {
    const double scale = alpha + 2.0 / 3;
    for (;;) {
        const double deviate = random_normal(random);
        const double root = 1 + deviate / sqrt(9 * scale);
        const double cube = root * root * root;
        if (cube > 0 &&
            log_uniform(random) < deviate * deviate / 2 + scale * (1 - cube + log(cube))) {
            return log(scale * cube) + log_uniform(random) / alpha;
        }
    }
}

void random_dirichlet(random_stream *random, double alpha, size_t count, double *shares) {
    double largest = -INFINITY;
    for (size_t index = 0; index < count; index++) {
        shares[index] = log_gamma_variate(random, fmin(fmax(alpha, least_alpha), most_alpha));
        largest = fmax(largest, shares[index]);
    }
    double total = 0;
    for (size_t index = 0; index < count; index++) {
        shares[index] = exp(shares[index] - largest);
        total += shares[index];
    }
    for (size_t index = 0; index < count; index++) {
        shares[index] /= total;
    }
}
