import { registerFunctions } from './functions/register.ts';
import { AzureHost } from './host.ts';

registerFunctions(new AzureHost(process.env));
