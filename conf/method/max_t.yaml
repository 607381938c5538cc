_target_: mesobench.methods.edgewise.max_t.MaxT
significance: ${alpha}
