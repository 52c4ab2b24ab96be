-- A softmax as the struct that kernels/support/cuda/attention.h is instantiated with.
return function() return nil end
