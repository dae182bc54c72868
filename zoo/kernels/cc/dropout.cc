// Dropout. Its gradient is the same op again, so no mask is stored.
#include "draws.h"
#include "op.h"

DEFINE_OP(ZooDropout, {"x: float", MASK_INPUTS}, {"y: float"}) {
  const Matrix y = call.output_over(0, 0), x = call.input(0);
  const Mask mask(call, 1);
  for_ranges(x.size(), 1, [&](long begin, long end) {
    mask.apply(x.data + begin, begin, end - begin, y.data + begin);
  });
}
