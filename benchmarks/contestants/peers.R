# The R peers. Reads request.json and data.csv in the working folder, and writes answer.json.

need <- function(...) {
  for (name in c(...)) if (!suppressMessages(require(name, character.only = TRUE))) quit(status = 77)
}
versions <- function(...) {
  packages <- sapply(c(...), function(name) paste(name, packageVersion(name)))
  paste(c(paste("R", getRversion()), packages), collapse = ", ")
}
now <- function() as.numeric(Sys.time())

run_clmm <- function(sets) {
  need("ordinal")
  clmm(rating ~ temp + (1 | judge), data = wine)  # a process's first call is not timed
  start <- now()
  for (data in sets) {
    do.call(clmm, list(as.formula(request$formula), data = data, link = request$link, nAGQ = request$nAGQ))
  }
  list(later_s = now() - start, versions = versions("ordinal"))
}

run_brms <- function(sets) {
  need("brms", "cmdstanr")
  if (is.null(cmdstan_version(error_on_NA = FALSE))) quit(status = 77)
  priors <- prior(student_t(3, 0, 2.5), class = Intercept) + prior(normal(0, 2.5), class = b)  # the sd's is brms's own
  generate <- function(what, data) what(as.formula(request$formula), data, cumulative(request$link), prior = priors)

  # A program is compiled once for the whole command, and that time is charged to each first fit.
  program <- write_stan_file(generate(stancode, sets[[1]]), dir = request$programs)
  build <- function() cmdstan_model(program, stanc_options = list("O1"))
  charge <- paste0(program, ".seconds")
  if (!file.exists(charge)) writeLines(format(system.time(build())[["elapsed"]]), charge)
  model <- build()

  fits <- lapply(unname(sets), function(data) {
    start <- now()
    fit <- model$sample(
      unclass(generate(standata, data)), seed = request$seed, chains = request$chains,
      parallel_chains = min(request$chains, parallel::detectCores()), iter_warmup = min(request$draws, 500),
      iter_sampling = request$draws, refresh = 0, show_messages = FALSE, show_exceptions = FALSE, diagnostics = NULL
    )
    draws <- fit$draws(c("Intercept", "b", sprintf("sd_%d", seq_along(request$groups))))
    seconds <- now() - start
    stats <- fit$sampler_diagnostics(format = "df")
    list(seconds = seconds, sampling_s = fit$time()$total, draws = unclass(draws),
         divergences = sum(stats$divergent__), gradients = sum(stats$n_leapfrog__))
  })
  list(fits = fits, compile_s = as.numeric(readLines(charge)),
       versions = paste0(versions("brms", "cmdstanr"), ", CmdStan ", cmdstan_version()))
}

need("jsonlite")
request <- read_json("request.json", simplifyVector = TRUE)
data <- read.csv("data.csv")
data$y <- ordered(data$y)
for (group in request$groups) data[[group]] <- factor(data[[group]])
run <- list(clmm = run_clmm, brms = run_brms)[[commandArgs(trailingOnly = TRUE)]]
write_json(run(split(data, data$set)), "answer.json", auto_unbox = TRUE, digits = NA)
