events_experimental <- 40
n_events_experimental <- 698
events_control <- 62
n_events_control <- 697
