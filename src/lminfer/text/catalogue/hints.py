"""What to write here, for the names that users bring from statsmodels, R, scikit-learn and pandas."""

from lminfer.errors import quoted
from lminfer.text.message import message

_MODEL = {
    "model.coef": "params coef_ coefs beta fixef fe_params",
    'model.coef["Intercept"]': "intercept intercept_",
    "model.se": "bse std_errors stderr std_err",
    'model.coefficients()["statistic"]': "tvalues tstat tstats",
    'model.coefficients()["p_value"]': "pvalues pvalue p_values",
    "model.coefficients(), whose lower and upper are the limits": "conf_int confint",
    "model.coefficients()": "tidy coeftable coeftest",
    "model.r_squared": "rsquared r2 rsq score",
    'model.stats()["adj_r_squared"]': "rsquared_adj adj_r_squared",
    'model.stats()["statistic"]': "fvalue fstatistic",
    'model.stats()["p_value"]': "f_pvalue",
    'model.stats()["log_lik"]': "llf logLik loglik",
    'model.stats()["aic"]': "aic AIC",
    'model.stats()["bic"]': "bic BIC",
    "model.stats()": "glance",
    "model.residuals()": "resid",
    "model.fitted()": "fittedvalues fitted_values",
    "print(model)": "summary summary2",
    "model.n": "nobs",
    "model.df_resid": "df_residual",
    "model.sigma ** 2": "scale mse_resid",
    'model.anova()["sum_sq"]': "ssr ess rss deviance centered_tss",
    "model.names": "exog_names feature_names_in_",
    'model.matrix("X")': "exog model_matrix",
    "model.vcov()": "cov_params",
    'model.estimate("x = 0")': "t_test glht lincom",
    'model.test("x = 0", "z = 0")': "f_test wald_test linearHypothesis wald",
    "model.anova(type=2)": "wald_test_terms drop1 Anova",
    "lm.compare(small, large)": "compare compare_f_test compare_lr_test",
    'model.predict(new, interval="prediction")': "get_prediction",
    'model.means("g")': "emmeans lsmeans",
    'model.contrasts("g")': "t_test_pairwise pairs TukeyHSD",
    "model.influence()": "get_influence outlier_test hatvalues cooks_distance rstandard rstudent augment",
    "model.effects()": "ranef random_effects",
    'lm.fit(formula, data, cov="robust")': "get_robustcov_results HC0_se HC1_se HC2_se HC3_se vcovHC",
    "model itself, which lm.fit has already fitted": "fit",
}
_PACKAGE = {
    'lm.fit("y ~ x", data)': "lm ols OLS aov regress LinearRegression",
    'lm.fit("y ~ x", data, weights="w")': "wls WLS",
    'lm.fit("y ~ x | firm", data)': "feols",
    'lm.fit("y ~ x + (1 | group)", data)': "lmer mixedlm",
    "model.anova(type=2), or lm.compare(small, large)": "anova anova_lm Anova",
    "print(model)": "summary",
    "model.predict(new)": "predict",
    'model.means("g")': "emmeans",
    "lm.side_by_side(small, large)": "etable stargazer modelsummary summary_col",
    "lm.read(path)": "read_csv read_excel read_stata",
}
_TABLE = {
    'table.row("x"), or table.to_pandas()': "loc iloc at",
    "table.to_pandas() or table.to_polars()": "head tail round sort_values filter select values",
    "table.to_pandas()": "to_frame summary_frame",
    "table.to_xlsx(path)": "to_excel write_excel",
    "table.to_csv(path)": "write_csv",
    "table.rows()": "to_dict to_dicts iterrows",
    "table.to_latex()": "as_latex",
}
OUR_WAY = {
    owner: {name: ours for ours, names in known.items() for name in names.split()}
    for owner, known in (("A model", _MODEL), ("lminfer", _PACKAGE), ("A table", _TABLE))
}


@message
def called_otherwise(owner: str, name: str, ours: str) -> str:
    return f"{owner} has no attribute {quoted(name)}. Use {ours}."
