# SYNTHETIC admissions to intensive care, under 15 and 15+, simulated from the model.
y_icu <- c(12, 1058)
