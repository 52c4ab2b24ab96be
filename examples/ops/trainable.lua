-- Snake with its gradient, for examples/train.py. grad_alpha is summed wherever alpha is broadcast.
require "snake"

snake_backward = backward(snake)
