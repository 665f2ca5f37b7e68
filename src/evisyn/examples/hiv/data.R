# London, 2012. From Jackson, Presanis, Conti and De Angelis (2019), JASA 114, 1436-1449.
y_pop <- 2019700
flat <- c(1, 1, 1, 1)
y_natsal <- c(7, 38, 10)
n_natsal <- 824
g <- c(35121, 34187, 30570, 29529, 855)
y_anon <- 4
n_anon <- 85
n_gmshs <- 945
n_G <- 493
y_G <- 20
y_N <- 20
y_sophid <- 8390
y_handd <- 630
