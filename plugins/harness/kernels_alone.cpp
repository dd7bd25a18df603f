// The kernels with no TensorRT, for compute-sanitizer on a machine that lacks its headers.
#include "trial.h"

int main() {
  for (const bool half : {false, true}) {
    for (const trial::Operator& test : trial::operators(half)) trial::check(test, test.kernel, test.workspace);
  }
}
