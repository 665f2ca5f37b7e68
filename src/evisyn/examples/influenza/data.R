# SYNTHETIC: invented priors and simulated counts. These are not the data of any study.
# Age bands: <1, 1-4, 5-14, 15-24, 25-44, 45-64, 65+.
population <- c(670000, 2600000, 5900000, 6900000, 14400000, 13200000, 8400000)

# Counts of GP consultations, hospital admissions and deaths.
y_gp <- c(4102, 8551, 21137, 21138, 86391, 48949, 10333)
y_hos <- c(90, 45, 109, 212, 1208, 458, 654)
y_dea <- c(10, 0, 3, 33, 408, 128, 563)

# The sentinel hospitals: y_p went to intensive care, of n_p admitted.
y_p <- c(0, 1, 4, 4, 211, 131, 88)
n_p <- c(73, 37, 91, 175, 969, 362, 526)

# The two shapes of each beta prior that differs by age.
p_inf_a <- c(10, 10, 10, 10, 10, 10, 10)
p_inf_b <- c(90, 73.3, 90, 90, 101.1, 156.7, 323.3)
p_hos_a <- c(4, 4, 4, 4, 4, 4, 4)
p_hos_b <- c(22.7, 96, 329.3, 196, 156, 96, 22.7)
p_icu_a <- c(2, 2, 2, 2, 2, 2, 2)
p_icu_b <- c(38, 48, 38, 18, 9.8, 6, 11.3)
p_dea_a <- c(4, 4, 4, 4, 4, 4, 4)
p_dea_b <- c(262.7, 262.7, 156, 129.3, 76, 36, 16)
psi_icu_a <- c(20, 20)
psi_icu_b <- c(20, 380)
