wick_add_ops(wick_family_${family} families/${family}/own_ops.lua NAME own)
