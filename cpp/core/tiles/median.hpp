// The exact median of more numbers than memory holds, from a few passes over them.
//
// A pass counts the numbers under a bracket, and sorts those inside it into bins. If few are
// inside, it keeps them, and that settles it. Otherwise the bin that holds the median is the next
// bracket. With a bracket from a random sample, one pass settles float32, and one or two settle
// float64.
#pragma once

#include <functional>
#include <vector>

#include "core/base/matrix.hpp"

namespace svcca {

// Receives some of the numbers, none of them negative. It may be called on several threads at once.
template <class T>
using NumberSink = std::function<void(const std::vector<ConstView<T>>& runs)>;

// pass(sink) gives the sink all `count` numbers, each once. For an even count, the median is the
// mean of the middle two. `sample` is drawn from them at random, to within rounding, or is empty;
// it changes only the number of passes.
template <class T>
double median_in_passes(const std::function<void(const NumberSink<T>&)>& pass, Index count,
                        std::vector<double> sample);

// The bytes that it works in.
double median_bytes(Index count);

}  // namespace svcca
