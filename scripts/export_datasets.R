# Export the bundled real data sets from geepack, brms and ordinal.
# From the project's root: Rscript scripts/export_datasets.R

export <- function(table, name) {
  write.csv(table, file.path("bayes_ordinal", "datasets", paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
}

# The codes are those of ?geepack::respdis.
data(respdis, package = "geepack")
export(data.frame(
  patient = rep(seq_len(nrow(respdis)), each = 4),
  treatment = rep(c("placebo", "active")[respdis$trt + 1], each = 4),
  visit = 1:4,
  status = c("poor", "good", "excellent")[t(respdis[c("y1", "y2", "y3", "y4")])]
), "respiratory")

data(inhaler, package = "brms")
export(inhaler, "inhaler")

data(wine, package = "ordinal")
export(wine, "wine")
