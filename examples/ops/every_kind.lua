-- One module with an op of every kind.
require "causal_conv"
require "gate"
require "norms"
require "q3"
require "recurrence"
