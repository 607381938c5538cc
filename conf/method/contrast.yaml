_target_: mesobench.methods.contrast.method.Contrast
significance: ${alpha}
