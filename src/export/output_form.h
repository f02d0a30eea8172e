#pragma once

enum output_form {
	FORM_TEXT,
	FORM_JSON,
	FORM_CSV,
};
