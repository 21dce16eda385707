"""Each figure's colours, order, ranges and labels. `svcca.plot` and the report only draw them."""
