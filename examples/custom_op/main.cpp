// The gradient of mean(3x^2), from a file that nvcc never sees.
#include "../harness.hpp"
#include "square3.hpp"

int main(int argc, char** argv) {
  return example::run("custom_op", argc, argv, []<class On>(On on) {
    const weft::dims shape{5000, 5000};
    const example::tensor x(on, shape, 3.0F);
    const example::tensor dy(on, {}, 1 / 25e6F);  // The mean gives each element the same gradient.
    example::tensor y(on, shape);
    example::tensor mean(on, {});
    example::tensor dx(on, shape);

    const auto forward = [&] { square3<On>::forward(on, y.view(), x.view()); };
    const auto average = [&] { square3<On>::mean(on, mean.view(), y.view()); };
    const auto backward = [&] { square3<On>::backward(on, dx.view(), x.view(), dy.view()); };

    forward();
    average();
    backward();
    y.expect("y", 0, [](std::int64_t) { return 27; });
    mean.expect("mean", 2e-5, [](std::int64_t) { return 27; });
    dx.expect("dx", 1e-12, [](std::int64_t) { return 7.2e-07; });
    example::measure(on, "y = 3 x^2, 5000 x 5000", 2 * x.bytes(), forward);
    example::measure(on, "mean of y", x.bytes(), average);
    example::measure(on, "dx = 6 x dy, which is 7.2e-07", 2 * x.bytes(), backward);
  });
}
